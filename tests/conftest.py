from acorns.nodes.runtime.options import limit_threads

limit_threads()  # before any test loads numpy

pytest_plugins = ["common_fixtures"]
