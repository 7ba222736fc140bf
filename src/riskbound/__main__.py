import sys

from riskbound.cli import main

sys.exit(main())
