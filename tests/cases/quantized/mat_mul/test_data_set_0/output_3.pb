BdotJ
qsar]Rcemh