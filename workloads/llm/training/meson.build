sources += files(
  'dispatch.c',
  'gradients.c',
  'groups.c',
  'layer.c',
  'memory.c',
  'plan.c',
  'range.c',
  'schedule.c',
  'software.c',
  'step.c',
  'training.c',
)
