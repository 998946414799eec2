	
ByJZz‹ˆ‘}”rk†ÁB.;\^„sRŒ§šš”\drtß¿oªˆÌlŠ¤LX½d‰GwŸg‚©~`x]u¨ ‰HbbzAbkQIÀ—d¥ºÄs‚»œiY‹V©dOVŽ|