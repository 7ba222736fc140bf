"""Models from files. No reader here unpickles."""
