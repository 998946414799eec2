BfloatsJŒ-<rAdÈyÀÊ³Aøþ5@kY Aw@k¹Áq»œA'*ÒÀ¯—‹APÒï@hÒAË:7@s,FÁ²-½A;máÀïE—A£•AH%B¥ŠØ@Å\—Á·®XAéŸÀË0@/z@ÞoŸ@
÷™?VêÀzW½A¹wÁäÇA^JÂ@hUþAQšÓ@õxÁ