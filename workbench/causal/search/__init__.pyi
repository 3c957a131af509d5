from .refinement import Posterior as Posterior, learn as learn
