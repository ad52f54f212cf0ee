"""The page of `studio`. Only `page.py` needs Gradio."""
