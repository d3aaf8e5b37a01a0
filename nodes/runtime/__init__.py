"""What every process needs: its loop, its options, the proxy and the forker."""
