"""Cell values that mark a line as no purchase, or a customer as unidentified.

A phrase is written without spaces. Matching ignores letter case and accents.
"""

CANCELLED_STATUSES = """lost cancelled canceled cancel cancellation returned return refunded refund void voided rejected
    declined failed abandoned disqualified reversed chargeback creditmemo creditnote salesreturn outrefund
    verloren storniert storno stornorechnung retoure retourniert abgelehnt abgesagt abgebrochen gutschrift rucksendung
    erstattet perdu perdue annule annulee retourne retournee retour rembourse remboursee refuse refusee avoir
    notedecredit perdido perdida cancelado cancelada anulado anulada devuelto devuelta devolucion rechazado rechazada
    reembolsado notadecredito notacredito devolvido devolvida devolucao estornado perso persa annullato annullata reso
    stornato rimborsato notadicredito geannuleerd geretourneerd afgewezen terugbetaald creditnota creditfactuur
    makulerad avbruten returnerad retur annulleret annullert kansellert kreditnota kreditfaktura peruttu peruutettu
    palautettu anulowane anulowany anulowana zwrot zwrocone zruseno zrusena stornovano dobropis anulat anulata iptal
    iade batal dibatalkan отменен отменено отменён возврат скасовано
    取消 已取消 退货 已退货 已退款 キャンセル 返品 취소 반품"""
# Documents that precede an order. They count only under a status header, since "Draft" is also a beer.
DRAFT_STATUSES = """draft quote quotation quotationsent entwurf angebot brouillon devis borrador presupuesto cotizacion
    rascunho orcamento bozza preventivo offerte"""
WON_STATUSES = "won gewonnen gagne gagnee ganado ganada vinto vinta ganho vunnen vundet vunnet wygrana"
NEGATIONS = """no not non never nicht kein keine niet pas sin nao sem nie partially partial partly teilweise
    partiellement parcialmente parzialmente gedeeltelijk"""
CLOSED_WORDS = "closed geschlossen abgeschlossen fermee cerrada cerrado chiusa gesloten"

PLACEHOLDER_CUSTOMERS = """unknown guest guests guestcheckout anonymous unidentified unregistered unassigned unspecified
    undefined notapplicable notavailable notspecified notprovided notset no none null na walkin cash cashsale cashsales
    onetime various miscellaneous deleted unbekannt gast anonym laufkunde laufkundschaft barverkauf diverse einmalkunde
    cpd inconnu invite anonyme depassage comptoir divers desconocido invitado anonimo consumidorfinal publicoengeneral
    publicogeneral varios mostrador desconhecido sconosciuto ospite occasionale onbekend anoniem okand ukendt ukjent
    nieznany неизвестно гость 未知 散客 不明 ゲスト"""
# Words that may accompany a placeholder, as in "Walk-in Customer".
CUSTOMER_WORDS = "customer customers client clients user account kunde kunden cliente clientes klant"
