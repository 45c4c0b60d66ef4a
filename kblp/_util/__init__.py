"""What every layer uses: checked inputs, errors, meshes, intervals, threads and limits."""
