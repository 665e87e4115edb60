"""The files of labs' coding tools. A new tool is a module here, listed in `formats`."""
