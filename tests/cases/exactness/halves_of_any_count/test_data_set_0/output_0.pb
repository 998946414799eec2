
ByJ U