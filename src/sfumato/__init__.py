"""Brain MRI segmentation by intuitionistic fuzzy clustering."""
