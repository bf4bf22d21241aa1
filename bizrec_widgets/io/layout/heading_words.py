"""The multilingual vocabulary of headers and status columns.

Words are lower case and have no accents. A phrase is written as one word. `+` joins the concepts of a word that has
several. Compounds such as Kundennummer need no entry, since headers are split into known words.
"""

WORDS_BY_CONCEPT = {
    # Buyers, in decreasing order of confidence: customer, party, outlet.
    "customer": """customer customers cust client clients kunde kunden kd debitor debitoren debtor cliente clientes
        clienti klant klanten klient kund kunder debiteur debiteuren soldto soldtoparty auftraggeber buyer buyers
        purchaser kaufer acheteur comprador acquirente afnemer relatie asiakas kontrahent zakaznik odberatel""",
    "customer+id": "kunnr kunag cardcode kdnr",
    "customer+name": "cardname",
    "party": """account accounts acct konto company companies firm firms firma firmen organisation organization
        organisations organizations org unternehmen societe societes entreprise entreprises compte comptes tiers
        empresa empresas cuenta cuentas azienda aziende ditta societa bedrijf bedrijven organisatie foretag mandant
        mandanten partner partners party payer billto user users member members household households hshd shopper
        subscriber tenant patient student guest visitor donor consumer reviewer nutzer benutzer mitglied utilisateur
        usuario utente gebruiker usedby boughtby orderedby""",
    "party+name": "raisonsociale ragionesociale razonsocial",
    "outlet": """store stores shop shops outlet reseller dealer retailer distributor handler filiale agency school
        hospital institution entity person shipto warenempfanger""",
    # Items. The concept "goods" applies only if no column matches "item".
    "item": """item product prod prd produkt produit producto prodotto produto article artikel art articulo articolo
        artigo material kpi kennzahl keyfigure app ware waren towar tuote""",
    "item+id": "sku matnr stockcode ean gtin upc asin isbn partnumber partno sachnummer",
    "item+name": "maktx arktx",
    "item+plural": """items products produkte produits productos prodotti produtos producten articles artikelen
        articulos articoli materials materialien kpis kennzahlen keyfigures apps skus""",
    "goods": """service leistung dienstleistung dienst servicio servizio prestation module modul modulo part teil
        track song movie film book course kurs licence license lizenz solution tool software application anwendung
        dataset feature indicator indikator indicateur indicador indicatore metric measure offer offering plan
        variant customeritem customerpart customermaterial customerarticle kundenartikel kundenmaterial""",
    "goods+plural": """services leistungen dienstleistungen diensten servicios servizi prestations modules parts
        tracks songs movies books courses licences licenses solutions tools applications datasets features indicators
        metrics measures offerings purchases""",
    "order": """order orders ord invoice invoices inv deal deals opportunity opportunities opp transaction
        transactions txn trans receipt basket cart bill quote purchase auftrag auftrage bestellung bestellungen
        bestell rechnung rechnungen beleg belege vorgang faktura commande commandes facture factures vente pedido
        pedidos factura facturas venta ordine ordini fattura fatture documento bestelling bestellingen bestel factuur
        facturen document doc close closed closing abschluss posting buchung booking billing sale kauf achat compra
        acquisto aankoop""",
    "order+id": "vbeln belnr belegfeld",
    "line": """line lines position positionen pos row zeile ligne lignes linea lineas riga righe regel regels detail
        details index unnamed""",
    "line+id": "posnr",
    "case": """case project projects projekt projekte projet proyecto progetto engagement fall mandat response
        respondent""",
    "partition": "partition process prozess geschaftsprozess processus proceso processo proces",
    # Properties of those entities.
    "id": """id ids no nr nbr num number nummer numero n nro code codes codigo codice cod key ref reference referenz
        referencia sk pk fk uuid guid kennung identifiant identifier schlussel""",
    "name": "name nom nombre nome naam namn nazwa nazev label denominazione denominacion",
    "name+wording": """bezeichnung bez title titel titre titulo titolo libelle designation description desc dscription
        descripcion descrizione descricao omschrijving beschreibung text kurztext memo""",
    "category": """category categories cat kategorie kategorien categorie categoria categorias family familie famille
        familia famiglia group groups grp gruppe gruppen groupe grupo gruppo groep class klasse type typ tipo series
        serie genre genres department range gamme sparte sortiment rayon commodity matkl""",
    "item+category": """productline productlines produktlinie lignedeproduit lignedeproduits lineaprodotto
        lineadiprodotto lineadeproducto productlijn""",
    "sub": "sub unter sous sotto",
    "sub+category": "aisle subcat",
    "date": """date dt datum fecha data day tag jour time timestamp datetime zeitpunkt zeitstempel dato""",
    "date+order": "audat fkdat budat bldat",
    "created": """created createdat createdon creation create erstellt angelegt erdat placed paid start signed won
        joined since seit""",
    "later": """ship shipped shipping shipment delivery delivered due required requested promised expected estimated
        modified updated changed last end expiry birth dob liefer lieferung versand fallig falligkeit geburts
        livraison echeance entrega envio vencimiento consegna scadenza lever levering verval fulfilled""",
    "quantity": """quantity qty quantities menge anzahl stuck stuckzahl stk quantite qte cantidad cant unidades
        quantita qta quantidade aantal hoeveelheid antal ilosc units pieces pcs seats kwmeng fkimg""",
    "price": "price prices preis prix precio prezzo preco prijs pris cena rate pu netpr tarif itemcost",
    "unit": "unit each einzel unitaire unitario unitaria stuk eenheid einheit per",
    "value": """amount amt value total subtotal betrag wert summe gesamt montant importe importo valor valore totale
        bedrag totaal waarde belopp netwr spend spent extended dollars euros""",
    "turnover": """sales revenue turnover umsatz erlos verkauf verkaufs vk ventes ventas vendite vendita omzet verkoop
        fatturato ca""",
    "side_amount": """tax taxes vat mwst ust steuer tva iva btw
        freight fracht cost costs cogs kosten ek einkauf cout coste costo inkoop profit gewinn stock bestand lager
        weight gewicht limit balance saldo probability msrp compare refunded annual jahres annuel""",
    "side_amount+discount": "discount discounts disc rabatt remise descuento desconto sconto korting rabat",
    "margin": "margin marge margen margine deckungsbeitrag",
    "status": "status stage phase stufe statut etape etapa fase outcome result ergebnis",
    "status+trait": "state etat estado stato",
    "undone": """cancelled canceled cancellation cancel returned return returns void voided deleted lost rejected
        rejection storno storniert retoure absage absagegrund abgru annule annulee anulado cancelado annullato reso
        geannuleerd retour""",
    # Columns that are never the customer or the item.
    "staff": """employee owner agent rep representative salesperson salesman salespeople seller manager consultant
        vertreter verkaufer betreuer berater bearbeiter commercial vendeur vendedor comercial agente venditore
        verkoper supplier suppliers vendor vendors lieferant lieferanten fournisseur proveedor fornitore leverancier
        shipper shippers parent subsidiary""",
    "email": "email mail courriel correo",
    "contact": """phone telephone tel telefon telefono telefoon mobile fax address addr adresse direccion indirizzo
        adres street strasse rue calle straat url website homepage web token password iban contact contacts kontakt
        ansprechpartner firstname lastname surname vorname nachname prenom apellido cognome voornaam achternaam
        latitude longitude lat lon lng rowguid""",
    "remark": "remark remarks note notes comment comments bemerkung notiz kommentar remarque commentaire opmerking",
    "postcode": "zip zipcode postcode postal plz postleitzahl cp cap pstlz",
    "trait": """industry sector branche sektor secteur settore industria segment segmento vertical country land pays
        pais paese nazione region regione regio territory city stadt ort ville ciudad citta stad plaats province
        bundesland size grosse taille tamano dimensione grootte tier channel kanal canal currency wahrung gender sex
        geschlecht goal ziel trade married senior citizen dependents churn churned active aktiv newsletter paperless
        lineofbusiness businessline""",
    "headcount": """employees staff headcount fte mitarbeiter beschaftigte effectif salaries empleados dipendenti
        medewerkers werknemers""",
    "measure": """age alter tenure year years jahr annee ano anno jaar month monat quarter quartal week income assets
        children kids score rating count""",
    "filler": """the of de du des del della di da do la le el van der on at is has a business end main primary
        associated record internal external global unique full display net netto gross brutto ht ttc excl incl eur usd
        gbp chf euro in ordered sold bought purchased used chosen selected achete achetes vendu commandee gekauft
        gekaufte genutzte comprado comprados acquistati list header master dim fact tbl olist export dbo c uom english
        reason grund motif motivo reden for""",
}

TRUE_MARKS = (
    "x 1 1.0 1,0 y yes true t ja j wahr oui vrai si sí sì sim vero verdadero waar checked selected ✓ ✔ ✔️ ☑ ✅ √ ●"
)
# A cross means true on its own, and false in a table that also has check marks.
CROSSES = "× ✗ ✘ ✕ ✖ ☒"
FALSE_MARKS = "0 0.0 0,0 n no false f nein falsch non faux nee falso onwaar não unchecked - – ☐ ❌"

LEGAL_FORMS = """gmbh ag kg ohg ug ltd limited llc llp inc corp corporation co plc sa sas sarl srl spa sl bv nv ab oy
    as aps pty"""
