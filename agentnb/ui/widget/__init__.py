"""The notebook chat, built from core ipywidgets that versions 7.7 and 8 share."""
