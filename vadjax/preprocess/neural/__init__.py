"""The `fast` and `paper` presets.

`client`, `networks`, `messages`, `keyframes` and `botsort` need no torch. The rest is imported only
by the process that runs `server`.
"""
