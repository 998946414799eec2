BbareJ8{¤@‘Òv?zÑäÀýFxÁj‡$A/«@&Í@LâAÚã
A{²*A¼|Q?,SlAo“ÀzÚ)A