"""Eye-tracking studies of sketches, from the plan to the paper's figures.

`__init__.pyi` lists the public names. Each is loaded when it is first used, so that importing this package is instant.
"""

from pkgutil import extend_path

import lazy_loader

__version__ = "0.1.0"
# Started in a checkout, Python finds this folder first. The subpackages are only in the installed one.
__path__ = extend_path(__path__, __name__)
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
