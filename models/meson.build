sources = []

subdir('cc')
subdir('common')
subdir('fabric')
subdir('flow')
subdir('hybrid')
subdir('link')
subdir('nic')
subdir('probes')
subdir('routing')
subdir('server')
subdir('switch')
subdir('transport')

parts += static_library('models', sources, kwargs: compile_options)
