"""Shadow evaluation: a candidate on the traffic since the freeze, unserved."""
