sources = []

subdir('cc')
subdir('common')
subdir('fabric')
subdir('flow')
subdir('hybrid')
subdir('link')
subdir('nic')
subdir('probes')
subdir('replays')
subdir('routing')
subdir('sampling')
subdir('server')
subdir('switch')
subdir('transport')

parts += static_library('models', sources, kwargs: compile_options)
