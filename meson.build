project(
  'loomsim', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c17', 'buildtype=release', 'b_lto=true', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_DARWIN_C_SOURCE',
  '-DLOOM_VERSION="@0@"'.format(meson.project_version()),
  '-ffp-contract=off', # fused multiply-adds would make results depend on the processor
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wshadow',
    '-Wmissing-prototypes',
    '-Wstrict-prototypes',
    '-Wvla',
  ),
  language: 'c',
)

libraries = [dependency('threads'), cc.find_library('m', required: false)]
libraries += dependency('glib-2.0', version: '>= 2.72', include_type: 'system')
libraries += dependency('hdf5', language: 'c', version: '>= 1.10.7', include_type: 'system')
foreach name : ['gio-2.0', 'gmodule-no-export-2.0', 'libconfig', 'zlib', 'gsl', 'jansson', 'libprotobuf-c']
  libraries += dependency(name, include_type: 'system')
endforeach

public_headers = include_directories('include')
install_headers('include/loomsim/plugin.h', subdir: 'loomsim')

presets = import('gnome').compile_resources(
  'presets', 'scenario/presets/presets.gresource.xml',
  source_dir: 'scenario/presets',
)
cases = import('gnome').compile_resources(
  'cases', 'validation/cases.gresource.xml',
  source_dir: 'validation',
)
chakra_schema = custom_target(
  input: 'workloads/chakra/trace.proto',
  output: ['trace.pb-c.c', 'trace.pb-c.h'],
  command: [
    find_program('protoc-c', 'protoc'),
    '--proto_path=@CURRENT_SOURCE_DIR@/workloads/chakra',
    '--c_out=@OUTDIR@',
    '@INPUT@',
  ],
)
generated = static_library(
  'generated', presets, cases, chakra_schema,
  dependencies: libraries,
  c_args: '-w',
)

core = static_library(
  'loom',
  chakra_schema[1],
  files(
    'sim/chunk.c',
    'sim/crew.c',
    'sim/error.c',
    'sim/event.c',
    'sim/heap_kernel.c',
    'sim/kernel.c',
    'sim/node.c',
    'sim/records.c',
    'sim/sort.c',
    'sim/windowed_kernel.c',
    'scenario/assign.c',
    'scenario/csv.c',
    'scenario/file.c',
    'scenario/lines.c',
    'scenario/ns3_config.c',
    'scenario/param.c',
    'scenario/preset.c',
    'scenario/scenario.c',
    'scenario/schema.c',
    'scenario/setting.c',
    'scenario/syntax.c',
    'scenario/units.c',
    'topologies/fat_tree.c',
    'topologies/file.c',
    'topologies/graph.c',
    'topologies/htsim_file.c',
    'topologies/leaf_spine.c',
    'topologies/ns3_file.c',
    'topologies/overrides.c',
    'topologies/routes.c',
    'topologies/star.c',
    'topologies/static_routes.c',
    'topologies/topology.c',
    'models/cc/catalog.c',
    'models/cc/dcqcn.c',
    'models/cc/dcqcn_periodic.c',
    'models/cc/dctcp.c',
    'models/cc/hpcc.c',
    'models/cc/plugins.c',
    'models/cc/swift.c',
    'models/cc/timely.c',
    'models/classes.c',
    'models/configs.c',
    'models/deadlock.c',
    'models/explain.c',
    'models/fabric.c',
    'models/fabric_setup.c',
    'models/id_map.c',
    'models/idle_settings.c',
    'models/intake.c',
    'models/nic.c',
    'models/nic_config.c',
    'models/pacing.c',
    'models/path.c',
    'models/pfc.c',
    'models/port.c',
    'models/probes.c',
    'models/queue_pair.c',
    'models/receiver.c',
    'models/reliability/go_back.c',
    'models/reliability/selective.c',
    'models/sender.c',
    'models/server.c',
    'models/switch.c',
    'models/switch_config.c',
    'models/switch_setup.c',
    'models/timeouts.c',
    'models/transport.c',
    'models/watchdog.c',
    'models/wire.c',
    'workloads/chakra/chakra.c',
    'workloads/chakra/decode.c',
    'workloads/chakra/files.c',
    'workloads/chakra/groups.c',
    'workloads/chakra/match.c',
    'workloads/collective.c',
    'workloads/collectives/chain.c',
    'workloads/collectives/direct.c',
    'workloads/collectives/double_tree.c',
    'workloads/collectives/halving_doubling.c',
    'workloads/collectives/pairwise.c',
    'workloads/collectives/ring.c',
    'workloads/collectives/schedule.c',
    'workloads/data_parallel.c',
    'workloads/exchange.c',
    'workloads/flow_player.c',
    'workloads/flow_sizes.c',
    'workloads/flows.c',
    'workloads/htsim_matrix.c',
    'workloads/incast.c',
    'workloads/job.c',
    'workloads/ns3_flows.c',
    'workloads/permutation.c',
    'workloads/poisson.c',
    'workloads/program.c',
    'workloads/rank.c',
    'workloads/task_graph.c',
    'workloads/workload.c',
    'analysis/csv_export.c',
    'analysis/distribution.c',
    'analysis/draft.c',
    'analysis/gnuplot.c',
    'analysis/hdf5_support.c',
    'analysis/ns3_export.c',
    'analysis/reader.c',
    'analysis/summary.c',
    'analysis/summary_json.c',
    'analysis/summary_text.c',
    'analysis/writer.c',
    'studies/batch.c',
    'validation/built_in.c',
    'validation/case.c',
    'validation/figure.c',
    'validation/measure.c',
    'validation/report.c',
    'validation/runner.c',
  ),
  include_directories: public_headers,
  dependencies: libraries,
)
loom = declare_dependency(
  link_with: core,
  link_whole: generated,
  dependencies: libraries,
  include_directories: ['.', public_headers],
)

loomsim = executable(
  'loomsim',
  files(
    'app/command.c',
    'app/export.c',
    'app/main.c',
    'app/params.c',
    'app/progress.c',
    'app/run.c',
    'app/simulation.c',
    'app/validate.c',
  ),
  dependencies: loom,
  install: true,
)

# Users build a plug-in with one line of cc. This has the compiler and the linters check the example.
shared_module('backlog', 'examples/plugin/backlog.c', include_directories: public_headers)

subdir('tests')
