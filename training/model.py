"""Only a pickle of format 1 or 2 imports this: its first class lay in `training.model`."""

from training.migrations.pickles import add_old_module_names

add_old_module_names()
