"""Results as people read them: pages, pictures, Markdown and JUnit XML.

Nothing is imported here, since the terminal needs `text` and `exports` but not matplotlib.
"""
