BsoftmaxJð#J=*Ca-G;	PtcQnXhb(’Š&%O._{-9I%qaR4-V,[!)$"d&r(‚BFe,;njE` 1dFš…X'<7Nzu#|t;Vn(;?F]yMN3>mœidZ'H:„=E=h[<c«“p(b€)%,+v9C %"a–eV^&6‹>>D'<J6K'nR…ŠB,$/1F[N$I[ƒW
oQf;e_-Ne6
@3;\X'2rK%c\7