"""Evaluate video language models on HSRI, and language models on HellaSwag and WorldSense.

__init__.pyi lists the public names. Each is imported when first used, which keeps `hsri-eval --help` quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
