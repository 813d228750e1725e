"""A virtualenv or a conda environment that needs no container, with the modules that it rests on."""
