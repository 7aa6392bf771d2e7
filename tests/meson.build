test_env = {
  'LOOMSIM': loomsim.full_path(),
  'LOOMSIM_BUILD': meson.project_build_root(),
  'LOOMSIM_SANITIZED': get_option('b_sanitize') in ['none', ''] ? '' : '1',
  'PYTHONDONTWRITEBYTECODE': '1',
  'PYTHONPATH': meson.project_build_root() / 'python',
  'G_SLICE': 'always-malloc',
  'LSAN_OPTIONS': 'print_suppressions=0:suppressions=' + meson.current_source_dir() / 'leaks.supp',
  'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1:exitcode=70',
  'ASAN_OPTIONS': 'exitcode=70',
}

library_client = declare_dependency(link_with: libloomsim, include_directories: public_headers)
# So that the compiler and the linters check it. test_install.py builds it as a user does.
executable('side_by_side', '../examples/library/side_by_side.c', dependencies: library_client)

subdir('unit')
subdir('fuzz')

# Users build a plug-in with one line of cc. This has the compiler and the linters check them.
foreach source : [
  'cli/witness.c',
  'answers/big_header.c',
  '../examples/plugin/backlog.c',
  '../examples/plugin/conga.c',
  '../examples/plugin/shortest_first.c',
  '../examples/plugin/two_choices.c',
  'cli/rogue.c',
]
  shared_module(source.split('/')[-1].split('.')[0], source, include_directories: public_headers)
endforeach

python = ''
foreach name : [get_option('python'), 'python3', '/usr/bin/python3']
  if python == '' and name != '' and find_program(name, required: false).found()
    candidate = find_program(name)
    if run_command(candidate, '-c', 'import h5py, pandas, pytest, scipy', check: false).returncode() == 0
      python = candidate.full_path()
    endif
  endif
endforeach
if python == ''
  warning('No Python has pytest, h5py, pandas and SciPy, so the tests of the whole program are skipped.')
endif

# The longest runs, and more random cases, add nothing under a sanitizer but minutes.
selection = []
if get_option('b_sanitize') not in ['none', '']
  selection = ['-m', 'not long']
  test_env += {
    'LOOMSIM_SEEDS': '8',
    'LOOMSIM_CC': ' '.join(cc.cmd_array() + ['-fsanitize=' + get_option('b_sanitize')]),
  }
endif

# In groups, as Python takes a second to start.
groups = {
  'project': ['cli/project', 'cli/source'],
  'validate': ['cli/validate'],
  'studies': ['cli/sweep', 'cli/slurm', 'cli/tune', 'cli/handover', 'cli/calibrate'],
  'reports': ['cli/report', 'cli/pages', 'cli/audit', 'cli/fleet', 'cli/results', 'cli/stored', 'cli/exports', 'formats/imports', 'formats/dialects'],
  'parameters': ['models/parameters'],
  'determinism': ['models/determinism'],
  'multipath': ['models/mixes', 'models/rccc', 'models/planes', 'models/dragonfly', 'models/link_retry', 'cli/transport_plugins'],
  'faults': ['models/faults', 'models/flow_faults', 'cli/diagnose', 'cli/forecast', 'cli/snapshots', 'cli/snapshot_trials'],
  'inputs': [
    'cli/bad_input', 'cli/scenarios', 'formats/cabling', 'formats/ns3_files', 'formats/htsim_files',
    'formats/chakra', 'formats/trace_formats', 'formats/real_traces', 'formats/real_recordings',
    'formats/kineto', 'formats/cases', 'cli/plugins', 'formats/lldp', 'formats/msccl_files',
  ],
  'strangers': ['formats/nccl_logs', 'formats/saved_forms', 'cli/limits', 'cli/damage', 'cli/install'],
  'network': [
    'models/closed_forms', 'models/switch', 'models/nic', 'models/congestion', 'models/recovery',
    'models/pathologies', 'models/pitfalls', 'models/routing', 'models/transports',
    'models/fabrics', 'models/rail_only', 'models/sites', 'models/sdr', 'models/cut',
  ],
  'answers': ['models/answers', 'models/chips', 'models/connectx', 'models/timeouts', 'models/hybrid',
              'models/hybrid_contention', 'models/hybrid_cuts', 'models/hybrid_outages',
              'models/hybrid_retry', 'models/hybrid_sampling', 'models/reuse'],
  'jobs': [
    'models/collectives', 'models/poisson', 'models/servers', 'models/nccl', 'models/placement',
    'models/llm', 'models/llm_shapes', 'models/llm_schedules', 'models/software',
    'models/inference', 'models/flow_fidelity', 'models/dlrm', 'models/in_network',
    'models/msccl',
  ],
}
# A plain Python cannot load a library that was built with a sanitizer.
if selection == []
  groups += {'python': ['python/runs', 'python/studies']}
endif
foreach group, names : groups
  arguments = ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', selection]
  foreach name : names
    arguments += files(name.replace('/', '/test_') + '.py')
  endforeach
  if python == ''
    test(group, find_program('sh'), args: ['-c', 'exit 77'])
  else
    test(group, find_program(python), args: arguments, env: test_env, depends: [python_package, man_page], timeout: 900)
  endif
endforeach
