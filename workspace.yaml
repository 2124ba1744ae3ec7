# For a Dagster deployment of your own. EVALPIPE_PROJECT names the project's folder.
load_from:
  - python_module:
      module_name: evalpipe.pipeline.location
      location_name: evalpipe
