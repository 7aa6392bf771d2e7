sources += files(
  'huggingface.c',
  'model.c',
  'published.c',
  'roofline.c',
  'sizes.c',
)
