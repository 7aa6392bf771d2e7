sources += files(
  'clos.c',
  'direct.c',
  'dragonfly.c',
  'fat_tree.c',
  'leaf_spine.c',
  'radix.c',
  'rail.c',
  'sites.c',
  'star.c',
  'topoopt.c',
  'torus.c',
)
