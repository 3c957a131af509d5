"""Views for JupyterLab. They hold no science: whatever a click does, code can do."""
