project('nixl', 'c', default_options: ['werror=true'])

if dependency('absl_base', required: false).found()
  error('Your Abseil version is too old')
endif
dependency('pybind11')

python = import('python').find_installation(pure: false)
package = 'nixl_' + get_option('wheel_variant')
python.install_sources(
  'package/__init__.py', 'package/_api.py', 'package/_bindings.py', 'package/_utils.py', 'package/logging.py',
  subdir: package)

# The SDKs of the other plugins are missing, so those are left out.
libraries = {'UCX': ['-L' + get_option('ucx_path') / 'lib', '-Wl,--no-as-needed', '-lucp'], 'POSIX': []}
foreach plugin : get_option('enable_plugins').split(',')
  if plugin in libraries
    shared_module('plugin_' + plugin, 'plugin.c', link_args: libraries[plugin],
                  install: true, install_dir: python.get_install_dir() / package)
  endif
endforeach
