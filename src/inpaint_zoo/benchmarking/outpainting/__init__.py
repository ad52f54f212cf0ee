"""The outpainting paper's own evaluation: its Table 3, and its Figures 7, 9 and 11."""
