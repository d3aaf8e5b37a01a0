"""The science, as streaming objects with no sockets, clocks or printing."""
