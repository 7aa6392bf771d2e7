sources += files(
  'chain.c',
  'direct.c',
  'double_tree.c',
  'halving_doubling.c',
  'hierarchy.c',
  'matching_library.c',
  'offload_library.c',
  'pairwise.c',
  'plain_library.c',
  'ring.c',
  'schedule.c',
)

subdir('msccl')
subdir('nccl')
