
ByJ U U