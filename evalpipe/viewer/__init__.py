"""`evalpipe view`: local pages over the open store. They call no system or judge, and never open the seal."""
