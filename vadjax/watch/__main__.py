import sys

from vadjax.watch import main

sys.exit(main())
