sources += files(
  'dispatch.c',
  'gradients.c',
  'groups.c',
  'layer.c',
  'memory.c',
  'plan.c',
  'schedule.c',
  'step.c',
  'training.c',
)
