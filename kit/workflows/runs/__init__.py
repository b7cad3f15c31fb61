"""`runs`: what has been trained, how two names differ, and deleting runs."""
