
BdiagonalJ°\