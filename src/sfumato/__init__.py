"""Brain MRI segmentation by intuitionistic fuzzy clustering.

Names are imported on first use, so that the command starts quickly and scikit-learn is loaded
only for the estimators.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
