sources += files(
  'accounting.c',
  'communication.c',
  'critical_path.c',
  'crowd.c',
  'program.c',
  'rank.c',
  'rank_group.c',
  'reuse.c',
  'samples.c',
  'tails.c',
  'task_graph.c',
  'task_writer.c',
)
