"""Learn a grammar from music, compose from it, and measure the result.

The public API is the list in `__init__.pyi`. Names load on first use, so that commands start fast.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
