test_env = {
  'LOOMSIM': loomsim.full_path(),
  'PYTHONDONTWRITEBYTECODE': '1',
  'G_SLICE': 'always-malloc',
  'LSAN_OPTIONS': 'print_suppressions=0:suppressions=' + meson.current_source_dir() / 'leaks.supp',
  'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1:exitcode=70',
  'ASAN_OPTIONS': 'exitcode=70',
}

foreach name : ['containers', 'kernel', 'schedules', 'units']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: loom)
  test(name, program, protocol: 'tap', env: test_env, timeout: 300)
endforeach

shared_module('witness', 'witness.c', include_directories: public_headers)

python = ''
foreach name : [get_option('python'), 'python3', '/usr/bin/python3']
  if python == '' and name != '' and find_program(name, required: false).found()
    if run_command(name, '-c', 'import h5py, pandas, pytest', check: false).returncode() == 0
      python = name
    endif
  endif
endforeach
if python == ''
  warning('No Python has pytest, h5py and pandas, so the tests of the whole program are skipped.')
endif

# The longest runs add nothing under a sanitizer but minutes.
selection = get_option('b_sanitize') in ['none', ''] ? [] : ['-m', 'not long']

foreach name : [
  'audit',
  'bad_input',
  'chakra',
  'closed_forms',
  'collectives',
  'congestion',
  'cut',
  'determinism',
  'dlrm',
  'exports',
  'flow_fidelity',
  'htsim_files',
  'imports',
  'in_network',
  'inference',
  'llm',
  'nccl',
  'nic',
  'ns3_files',
  'parameters',
  'pathologies',
  'pitfalls',
  'placement',
  'plugins',
  'poisson',
  'project',
  'real_recordings',
  'real_traces',
  'recovery',
  'report',
  'results',
  'scenarios',
  'sdr',
  'servers',
  'sites',
  'slurm',
  'sweep',
  'switch',
  'trace_formats',
  'tune',
  'validate',
]
  if python == ''
    test(name, find_program('sh'), args: ['-c', 'exit 77'])
  else
    test(
      name,
      find_program(python),
      args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', selection, files('test_' + name + '.py')],
      env: test_env,
      depends: loomsim,
      timeout: 600,
    )
  endif
endforeach
