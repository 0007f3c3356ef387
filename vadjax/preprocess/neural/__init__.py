"""The `fast` and `paper` presets.

`client`, `recipe`, `messages`, `keyframes` and `botsort` need no torch. The rest is imported only
by the process that runs `server`.
"""
