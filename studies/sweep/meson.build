sources += files(
  'axes.c',
  'design.c',
  'finalists.c',
  'maps.c',
  'page.c',
  'plan.c',
  'ranking.c',
  'slurm.c',
  'sweep.c',
  'table.c',
)
