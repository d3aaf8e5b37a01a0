from acorns.nodes.options import limit_threads

limit_threads()  # before any test loads numpy
