"""The bundle's entry point. The same program is also its own worker process."""

import sys

from onnxsmith.cli import main
from onnxsmith.workers import serve_if_asked

serve_if_asked()
sys.exit(main())
