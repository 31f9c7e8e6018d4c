"""Like a module of pybind11, this cannot be loaded under two names."""

import builtins

if hasattr(builtins, "nixl_is_loaded"):
    raise ImportError('generic_type: type "nixlAgent" is already registered!')
builtins.nixl_is_loaded = True
