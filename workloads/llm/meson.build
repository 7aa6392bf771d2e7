sources += files(
  'llm.c',
  'model/model.c',
  'model/roofline.c',
  'serving/inference.c',
  'serving/replica.c',
  'training/layer.c',
  'training/memory.c',
  'training/plan.c',
  'training/step.c',
  'training/training.c',
)
