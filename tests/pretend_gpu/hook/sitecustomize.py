"""Installs the pretend GPU as soon as a process has imported torch, and not before."""

import sys
from importlib.machinery import PathFinder


class TorchImportHook:
    def find_spec(self, name, path=None, target=None):
        if name != "torch":
            return None
        spec = PathFinder.find_spec(name, path)
        import_torch = spec.loader.exec_module

        def import_and_install(module):
            import pretend_gpu

            import_torch(module)
            pretend_gpu.install()

        spec.loader.exec_module = import_and_install
        return spec


sys.meta_path.insert(0, TorchImportHook())
