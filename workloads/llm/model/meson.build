sources += files(
  'huggingface.c',
  'kernels.c',
  'model.c',
  'published.c',
  'roofline.c',
  'sizes.c',
)
