sources = files(
  'bill.c',
  'bisection.c',
  'cuts.c',
  'drawing.c',
  'fleet.c',
  'fleet_ports.c',
  'gpus.c',
  'graph.c',
  'machine.c',
  'overrides.c',
  'rows.c',
  'topology.c',
  'tree.c',
)

subdir('faults')
subdir('generators')
subdir('importers')
subdir('routes')

parts += static_library('topologies', sources, kwargs: compile_options)
