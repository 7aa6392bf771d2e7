sources += files(
  'dcqcn.c',
  'dcqcn_periodic.c',
  'dctcp.c',
  'hpcc.c',
  'nscc.c',
  'rccc.c',
  'swift.c',
  'timely.c',
)
