"""Every default, once, and the ways to change them."""

from vadjax.config.loading import default_config, load_config, override, restore_config

__all__ = ["default_config", "load_config", "override", "restore_config"]
